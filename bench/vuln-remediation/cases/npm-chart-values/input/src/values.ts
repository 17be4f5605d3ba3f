import { safeLoad as parseYaml, YAMLException } from 'js-yaml';

export interface Values {
  image: { name: string; tag?: string };
}

export function parseValues(source: string): Values {
  try {
    return parseYaml(source) as Values;
  } catch (error) {
    throw error instanceof YAMLException ? new Error('values.yaml is not valid') : error;
  }
}
