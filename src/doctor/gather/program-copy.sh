#!/bin/bash
# Run as the job user: prints what keeps this user from running the program, or else its checksum and its libraries.
declare program libraries

nearest=$program
while [[ $nearest && ! -e $nearest ]]; do nearest=${nearest%/*}; done
if [[ ! -x $nearest/ && ! -x $nearest ]]; then
  read -r point options < <(findmnt -rno TARGET,OPTIONS --target "$nearest" | tail -n 1)
  if [[ $nearest == "$program" && ,$options, == *,noexec,* ]]; then
    printf 'noexec\t%s\n' "$point"
  else
    stat -L --printf 'closed\t%n\t%a\t%U\n' -- "$nearest"
  fi
elif [[ $nearest == "$program" ]]; then
  echo present
  cksum <"$program" || exit
  LD_LIBRARY_PATH=$libraries ldd "$program" 2>&1
  # ldd calls a script, or a program for another processor, "not a dynamic executable" too.
  # A dynamic program names its loader right after its headers.
  start=$(head -c 2048 -- "$program" | tr -d '\0')
  [[ $start != $'\x7f'ELF* || $start == */ld*.so* ]] || ! grep -qaF MPI_Init -- "$program" || echo static
fi
