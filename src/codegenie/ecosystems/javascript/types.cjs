// Usage: node types.cjs FILE... Checks these files with the project's own TypeScript and settings, and prints
// `TYPE_ERROR [file, line, code, message]` for each error in them. It must run on Node 8.
'use strict';
const path = require('path');

const ts = require(require.resolve('typescript', { paths: ['.', ...process.argv.slice(2).map(path.dirname)] }));
const bySettings = new Map();
for (const file of process.argv.slice(2)) {
  const settings = ts.findConfigFile(path.resolve(path.dirname(file)), ts.sys.fileExists);
  if (settings) bySettings.set(settings, [...(bySettings.get(settings) || []), file]);
}
for (const [settings, files] of bySettings) {
  const parsed = ts.parseJsonConfigFileContent(ts.readConfigFile(settings, ts.sys.readFile).config, ts.sys, path.dirname(settings));
  const declarations = parsed.fileNames.filter((name) => name.endsWith('.d.ts'));
  const program = ts.createProgram([...files.map((file) => path.resolve(file)), ...declarations], parsed.options);
  for (const file of files) {
    const source = program.getSourceFile(path.resolve(file));
    for (const { start, code, messageText } of source ? program.getSemanticDiagnostics(source) : []) {
      const line = source.getLineAndCharacterOfPosition(start || 0).line + 1;
      console.log('TYPE_ERROR', JSON.stringify([file, line, code, ts.flattenDiagnosticMessageText(messageText, ' ').slice(0, 300)]));
    }
  }
}
