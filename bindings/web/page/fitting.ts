const ruler = document.createElement("canvas").getContext("2d");

export function widthOf(text: string, font: string): number {
  if (!ruler) return 0;
  ruler.font = `${font} system-ui, sans-serif`;
  return ruler.measureText(text).width;
}

/** Leaves out whole words from the middle, because names and models tend to differ at their ends. */
export function fitted(text: string, font: string, width: number): string {
  if (widthOf(text, font) <= width) return text;
  const words = text.split(" ");
  const keeping = (count: number): string => [...words.slice(0, Math.floor(count / 2)), "…", ...words.slice(words.length - Math.ceil(count / 2))].join(" ");
  let count = 1;
  while (count + 1 < words.length && widthOf(keeping(count + 1), font) <= width) count += 1;
  return words.length === 1 ? text : keeping(count);
}

/** Shortens an id such as `host/provider/model`: first by the parts that all such ids among `all` share, and then in its middle. */
export function fittedId(id: string, all: readonly string[], font: string, width: number): string {
  if (widthOf(id, font) <= width) return id;
  const [parts, paths] = [id.split("/"), all.filter((other) => other.includes("/")).map((other) => other.split("/"))];
  const differs = (part: string, place: number): boolean => paths.some((path) => path[place] !== part);
  const text = parts.filter((part, place) => differs(part, place) || place === parts.length - 1).join("/");
  const keeping = (count: number): string => `${text.slice(0, Math.floor(count / 3))}…${text.slice(text.length - count + Math.floor(count / 3))}`;
  if (widthOf(`…/${text}`, font) <= width) return `…/${text}`;
  let count = 1;
  while (count + 1 < text.length && widthOf(keeping(count + 1), font) <= width) count += 1;
  return keeping(count);
}
