// Writes what the TypeScript compiler resolves each import to. Arguments: a JSON list of files, and the output file.
const fs = require("fs");
const path = require("path");
const ts = require(require.resolve("typescript", { paths: [process.cwd()] }));

const defaults = { module: ts.ModuleKind.Preserve, moduleResolution: ts.ModuleResolutionKind.Bundler };
const configs = new Map();

function optionsFor(file) {
  const config = ts.findConfigFile(path.dirname(file), ts.sys.fileExists);
  if (!configs.has(config)) {
    const host = { ...ts.sys, onUnRecoverableConfigFileDiagnostic() {} };
    const own = (config && ts.getParsedCommandLineOfConfigFile(config, {}, host)?.options) || {};
    const mode = own.moduleResolution || own.module ? {} : defaults;
    configs.set(config, { ...own, ...mode, allowJs: true, resolveJsonModule: true, noImplicitAny: false, strict: false });
  }
  return configs.get(config);
}

function specifierOf(node) {
  if (ts.isImportDeclaration(node) || ts.isExportDeclaration(node)) return node.moduleSpecifier;
  if (ts.isExternalModuleReference(node)) return node.expression;
  if (ts.isImportTypeNode(node)) return node.argument.literal;
  if (!ts.isCallExpression(node)) return undefined;
  const callee = node.expression;
  return callee.kind === ts.SyntaxKind.ImportKeyword || callee.escapedText === "require" ? node.arguments[0] : undefined;
}

const found = [];
for (const name of JSON.parse(fs.readFileSync(process.argv[2], "utf8"))) {
  const file = path.resolve(name);
  const options = optionsFor(file);
  const impliedNodeFormat = ts.getImpliedNodeFormatForFile(file, undefined, ts.sys, options);
  const languageVersion = ts.ScriptTarget.Latest;
  const source = ts.createSourceFile(file, ts.sys.readFile(file) ?? "", { languageVersion, impliedNodeFormat }, true);
  (function visit(node) {
    const specifier = specifierOf(node);
    if (specifier && ts.isStringLiteralLike(specifier)) {
      const mode = ts.getModeForUsageLocation(source, specifier, options);
      const { resolvedModule } = ts.resolveModuleName(specifier.text, file, options, ts.sys, undefined, undefined, mode);
      const target = resolvedModule && path.relative(".", fs.realpathSync(resolvedModule.resolvedFileName));
      found.push({ file: name, specifier: specifier.text, target: target ?? null });
    }
    ts.forEachChild(node, visit);
  })(source);
}
fs.writeFileSync(process.argv[3], JSON.stringify(found));
