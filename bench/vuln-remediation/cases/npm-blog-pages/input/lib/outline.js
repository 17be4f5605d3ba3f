import markdown from 'marked';

export const outline = (source) =>
  markdown
    .lexer(source)
    .filter((token) => token.type === 'heading')
    .map((token) => token.text);
