export function create(req, res) {
  const comment = { text: req.body.text };
  comment.user = req.user ? req.user.name : 'guest';
  return res.json(comment);
}
