import test from "ava";
import { findsNothing } from "../../support/lab-doctor.js";
import { infiniband } from "../../support/lab-infiniband.js";

test.serial("a healthy lab has no finding in ten runs, also when its nodes differ", (t) =>
  findsNothing(t, infiniband),
);
