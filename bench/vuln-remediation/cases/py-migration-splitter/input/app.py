import sqlparse


def kinds(script):
    return [sqlparse.parse(statement)[0].get_type() for statement in sqlparse.split(script)]
