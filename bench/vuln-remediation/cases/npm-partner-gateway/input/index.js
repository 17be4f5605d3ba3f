'use strict';

const checkJwt = require("express-jwt");

const OPEN_PATHS = ["/health"];

module.exports = function mount(router, env) {
  const common = { secret: env.JWT_SECRET, audience: "partners" };

  router.use("/api", checkJwt(common).unless({ path: OPEN_PATHS }));
  router.use(
    "/hooks",
    checkJwt({
      secret: env.HOOK_SECRET,
      requestProperty: "sender",
    })
  );
};
