// A vitest reporter that records each test's outcome. Releases before 3 call `onFinished`, later ones the rest.
import { createRequire } from 'module';

const { record, describe } = createRequire(import.meta.url)('./events.cjs');

const errorOf = ({ result = {} }) => (result.errors || [result.error])[0];

function recordTasks(file, parent, titles, inherited) {
  for (const task of parent.tasks) {
    const state = task.result && task.result.state;
    const names = [...titles, task.name];
    const error = errorOf(task) || inherited;
    if (task.tasks) recordTasks(file, task, names, error);
    else if (state === 'pass') record('passed', file, names.join(' > '));
    else if (state !== 'fail' && (task.mode !== 'run' || state === 'skip') && !error) record('skipped', file, names.join(' > '));
    else record('failed', file, names.join(' > '), describe(error || 'It did not run to its end.'));
  }
}

export default class {
  constructor() {
    this.done = new WeakSet();
  }

  onInit(vitest) {
    for (const { config } of [vitest, ...(vitest.projects || [])]) config.bail = 0;
  }

  onTestModuleEnd(module) {
    this.onFinished([module.task]);
  }

  onTestRunEnd(modules) {
    this.onFinished(modules.map((module) => module.task));
  }

  onFinished(files = []) {
    for (const file of files.filter((each) => !this.done.has(each))) {
      this.done.add(file);
      if (errorOf(file) && !file.tasks.length) record('unloaded', file.filepath, '', describe(errorOf(file)));
      recordTasks(file.filepath, file, file.projectName ? [file.projectName] : [], errorOf(file));
    }
  }
}
