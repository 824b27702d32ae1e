import { shared } from "../src/resources/playbook.js";

/** Like `shared`, for what also depends on a name, such as a prefix or a fabric. */
export function sharedByName<Value>(): (peers: object, name: string, compute: () => Value) => Value {
  const cacheOf = shared(() => new Map<string, Value>());
  return (peers, name, compute) => {
    const cache = cacheOf(peers);
    const value = cache.get(name) ?? compute();
    cache.set(name, value);
    return value;
  };
}
