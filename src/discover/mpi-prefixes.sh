#!/bin/bash
# Prints what tells the MPI installations in the given and the usual places apart. A form feed ends each.
# version_files has three words for each file: the stack, the path, and the sed script that prints the version.
declare given_prefixes version_macros telling_files version_files

declare prefix header file
for prefix in "${given_prefixes[@]}" /usr/local /usr/local/* /usr/mpi/*/* /opt/* /opt/*/* \
  /opt/intel/{impi,oneapi/mpi}/* /opt/ohpc/pub/mpi/*{,/*}; do
  for header in {,ompi/,intel64/}include/mpi.h include64/mpi.h; do
    [ -f "$prefix/$header" ] || continue
    (
      cd -P "$prefix" || exit
      printf 'prefix\t%s\n' "$PWD"
      sed -En 's/^#\s*define\s+('"$version_macros"')\s+"?([^" ]+).*/macro\t\1\t\2/p' "$header"
      for file in "${telling_files[@]}"; do
        [ ! -e "$file" ] || printf 'file\t%s\n' "$file"
      done
      set -- "${version_files[@]}"
      while [ $# -gt 0 ]; do
        [ ! -f "$2" ] || sed -n "$3" "$2" | sed "s/^/version\t$1\t/"
        shift 3
      done
      printf '\f'
    )
    break
  done
done
