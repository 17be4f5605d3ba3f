import marked from 'marked';
import { outline } from './lib/outline.js';

export function page(post) {
  return {
    slug: post.slug,
    outline: outline(post.source),
    html: marked(post.source, {
      headerPrefix: `${post.slug}-`,
    }).trim(),
  };
}
