import { UsageError } from "../model/errors.js";
import type { Playbook } from "../model/playbook.js";
import type { Context } from "./context.js";
import type { PlaybookFlags } from "./flags.js";
import { playbooksFor } from "./selection.js";

/** The playbooks of a plan or an apply, and what they work on: the nodes, or else their image. */
export async function workFor(
  context: Context,
  { only, image, withKeys = false }: PlaybookFlags,
): Promise<Context & { readonly playbooks: readonly Playbook[] }> {
  if (withKeys && image === undefined)
    throw new UsageError(
      "--with-keys applies only with --image",
      "Running nodes always make keys of their own.",
    );
  const onNodes = { ...context, playbooks: await playbooksFor(context.cluster, only) };
  if (image === undefined) return onNodes;
  return { ...context, ...(await (await import("../image/index.js")).inImage(image, withKeys, onNodes)) };
}
