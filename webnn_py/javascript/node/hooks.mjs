// For `import`, what preload.cjs does for `require`.
import {withWebNN} from './builds.cjs';

export async function resolve(specifier, context, next) {
  const found = await next(specifier, context);
  return {...found, url: withWebNN(found.url)};
}
