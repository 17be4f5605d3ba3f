import subprocess


def stamp():
    return subprocess.check_output(["date", "+%Y"], text=True)
