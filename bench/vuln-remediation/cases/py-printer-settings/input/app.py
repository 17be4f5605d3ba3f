from configobj import ConfigObj


def trays(text):
    return ConfigObj(text.splitlines())["printer"].as_list("trays")
