import verifyToken from 'express-jwt';

export { create } from './comments.js';

export const identify = (settings) =>
  verifyToken({
    secret: settings.tokenSecret,
    credentialsRequired: false,
  });
