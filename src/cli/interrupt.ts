let inPlaceOfEnding: (() => void) | undefined;

/** Has the next Ctrl-C call `stop`, where it would end the command. Gives what takes that back. */
export function stopOnInterrupt(stop: () => void): () => void {
  inPlaceOfEnding = stop;
  return () => void (inPlaceOfEnding = undefined);
}

/** Whether a Ctrl-C was asked for, and has now been dealt with. */
export function takeInterrupt(): boolean {
  const stop = inPlaceOfEnding;
  inPlaceOfEnding = undefined;
  stop?.();
  return stop !== undefined;
}
