import * as jsyaml from 'js-yaml';
import { parseValues } from './values';

export function withTag(source: string, tag: string): string {
  const values = parseValues(source);
  return jsyaml.safeDump(
    { ...values, image: { ...values.image, tag } },
    { lineWidth: 120, noRefs: true },
  );
}
