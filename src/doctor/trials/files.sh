#!/bin/bash
# Prints the type, mode, owner and checksum of these paths, and of all that is in these folders.
declare paths folders left_out

# A control character in a name or a link could pass for a line of ours.
list() {
  find "$@" -regextype posix-extended \( -name '*[[:cntrl:]]*' -o -lname '*[[:cntrl:]]*' -o -regex "$left_out" \) -prune \
    -o -printf 'file\t%p\t%y\t%m\t%u:%g\t%s\t%l\n' -type f -size -16M -exec sha256sum -- {} + 2>/dev/null
}
((${#paths[@]} == 0)) || list "${paths[@]}" -maxdepth 0
((${#folders[@]} == 0)) || list "${folders[@]}" -xdev -maxdepth 5
echo listed
