from flask import Flask, render_template_string

service = Flask(__name__)


@service.get("/hello/<name>")
def hello(name):
    return render_template_string("Hello, {{ name }}", name=name)
