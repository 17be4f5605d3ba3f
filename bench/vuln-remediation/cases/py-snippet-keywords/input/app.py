from pygments.lexers import get_lexer_by_name
from pygments.token import Keyword


def keywords(language, code):
    return [word for kind, word in get_lexer_by_name(language).get_tokens(code) if kind in Keyword]
