function generate(width, height) {
  return Array.from({ length: height }, () => Array(width).fill(0));
}

module.exports = { generate };
