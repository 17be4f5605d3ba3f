const { compile } = require('mathjs');

const COUNT = "return redis.call('incr', KEYS[1])";

class Rule {
  constructor(name, condition) {
    this.name = name;
    this.condition = compile(condition);
  }

  async check(metrics, redis) {
    if (!this.condition.eval({ ...metrics })) return null;
    return { rule: this.name, times: await redis.eval(COUNT, 1, `alerts:${this.name}`) };
  }
}

module.exports = { Rule, ...require('./thresholds') };
