class Renderer:
    def render(self, source):
        return source.replace("`", "")
