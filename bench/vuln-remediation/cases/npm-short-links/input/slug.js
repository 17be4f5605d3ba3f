const generate = require('nanoid/generate');

const ALPHABET = '23456789abcdefghjkmnpqrstuvwxyz';

exports.slug = () => generate(ALPHABET, 7);
