'use strict';

var md = require("marked"),
  os = require("os");

var renderer = new md.Renderer();
renderer.link = function (href, title, text) {
  return '<a rel="nofollow" href="' + href + '">' + text + '</a>';
};

exports.toHtml = function (lines) {
  return md([].concat(lines).join(os.EOL), { renderer: renderer }).trim();
};
