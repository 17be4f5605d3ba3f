"""The one door for calling a model: a gateway that holds the key and meters each call."""
