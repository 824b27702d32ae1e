import { MPI_STACKS } from "../../mpi/stacks.js";
import { choice, described, flag, keys, list, named, section, text, type ValueOf } from "./kinds.js";
import { artifactKeys, PRINTABLE } from "./values.js";

const pinnedFile = keys({ ...artifactKeys, sha256: described("The file's checksum.", artifactKeys.sha256) }, [
  "sha256",
]);

const stack = section(
  "mpi",
  "One MPI stack, with its module. With none of archive, installer, source and prefix, it comes from the distribution.",
  {
    stack: described("Which MPI.", choice(MPI_STACKS)),
    version: described(
      "Names the module. Only the distribution's packages go without.",
      text(String.raw`\d[\w.+-]{0,63}`, "a version such as 5.0.7"),
    ),
    archive: described("A tar file of a finished build.", pinnedFile),
    installer: described("Intel's offline installer.", pinnedFile),
    accept_license: described("You accept the licence that the installer asks about.", flag),
    source: described("A tar file of the source.", pinnedFile),
    configure: described(
      "More arguments for the source's configure script.",
      list(text(`${PRINTABLE}+`, "one argument")),
    ),
    prefix: described(
      "Where it is on the nodes; /opt/provision/STACK-VERSION by default. Given alone, it adopts what is there.",
      text(String.raw`(?:/+\w[\w.+@-]*)+/*`, "an absolute path of letters, digits and . _ + @ -"),
    ),
    packages: described(
      "More packages that it needs on the nodes.",
      list(text(String.raw`[A-Za-z0-9][\w.+-]*`, "a package name")),
    ),
    dapl: described("Intel MPI: set up uDAPL also for a release that does not need it.", flag),
    env: described(
      "Variables that the module sets. They override the computed ones.",
      named(text(String.raw`[A-Za-z_]\w*`, "a variable name"), text(`${PRINTABLE}*`, "one line of text")),
    ),
  },
  ["stack"],
);

export const mpi = described(
  "The MPI stacks to install. The first is the default module. A group's or node's list replaces those above it.",
  list(stack),
);
export type MpiInput = ValueOf<typeof mpi>;
