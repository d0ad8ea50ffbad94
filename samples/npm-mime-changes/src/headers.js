import mime from "mime-types";

const CACHED_FOR_A_YEAR = new Set(["application/javascript", "text/css"]);

export function headersFor(file) {
  const type = mime.lookup(file) || "application/octet-stream";
  return { "content-type": type, "cache-control": CACHED_FOR_A_YEAR.has(type) ? "max-age=31536000" : "no-cache" };
}
