import nanoid from 'nanoid';
import generate from 'nanoid/generate';

const HEX = '0123456789abcdef';

export type Upload = { key: string; token: string };

export function reserve(filename: string, tokenSize: number = 32): Upload {
  const extension = filename.slice(filename.lastIndexOf('.')).toLowerCase();
  return {
    key: `${generate(HEX, 2)}/${generate(HEX, 14)}${extension}`,
    token: nanoid(tokenSize),
  };
}
