// Apart from the rest of the lab, which the command line does not load just to print its help.

export const FRESH = "fresh";

export const RENEW = "provision lab down && provision lab up";

export const PROVIDERS = ["libvirt", "virtualbox"] as const;
