import { bundle } from "../tools/bundle.ts";

export default () => bundle("tests/host", "node_modules/.cache/host.html");
