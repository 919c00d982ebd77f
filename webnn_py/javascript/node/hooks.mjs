// For `import`, what preload.cjs does for `require`: onnxruntime-web's build that has WebNN.
export async function resolve(specifier, context, next) {
  const found = await next(specifier, context);
  return {...found, url: found.url.replace(/(?<=onnxruntime-web\/dist\/)ort\.node\./, 'ort.all.')};
}
