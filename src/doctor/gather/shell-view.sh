#!/bin/bash
# Prints what a program that this shell starts would meet: limits, closed files, programs in PATH, and MPI's settings
# with the files that mention them. It starts few processes.
declare mpi_programs mpi_variables

shopt -s nullglob
for letter in l n u v; do printf 'limit\t%s\t%s\n' $letter "$(ulimit -$letter)"; done
[[ ! -d /dev/infiniband || -x /dev/infiniband ]] || printf 'closed\t/dev/infiniband\n'
for path in /dev/infiniband/{uverbs*,rdma_c[m]}; do [[ -r $path && -w $path ]] || printf 'closed\t%s\n' "$path"; done
# Open MPI makes a TMPDIR that is not there, if it may.
parent=${TMPDIR:-/tmp}
while [[ $parent == /*/* && ! -e $parent ]]; do parent=${parent%/*}; done
[[ -d $parent && -w $parent ]] || parent=${TMPDIR:-/tmp}
for path in "$parent" /dev/shm; do [[ -d $path && -w $path ]] || printf 'closed\t%s\n' "$path"; done
for name in "${mpi_programs[@]}"; do
  hash "$name" 2>/dev/null && printf 'program\t%s\t%s\n' "$name" "${BASH_CMDS[$name]}"
done

prefix=${BASH_CMDS[mpirun]%/bin/*}
files=("${OPAL_PREFIX:-$prefix}"/etc/openmpi-mca-params.con[f])
[[ $prefix && ${files[0]} ]] || files=(/etc/openmpi*/openmpi-mca-params.conf)
IFS=: read -ra modules <<<"$_LMFILES_"
grep -sHE '^\s*\w+\s*=' /dev/null "${files[@]}" ~/.openmpi/mca-params.conf /etc/ucx/ucx.conf ~/ucx.conf |
  sed 's/^/file\t/; s/:/\t/'
grep -sHE "^[^#]*\\b($mpi_variables)" /etc/{environment,profile,bash.bashrc,bashrc,csh.cshrc} /etc/profile.d/* \
  ~/.{profile,bash_profile,bashrc,cshrc,tcshrc,login,zshenv} ~/.ssh/environment "${modules[@]}" |
  sed 's/^/mention\t/; s/:/\t/'
env | sed -En "/^($mpi_variables)/s/^/own\\t/p"
[[ ! ${BASH_CMDS[mpi-env]} ]] || mpi-env env | sed -En "/^($mpi_variables)/s/^/rank\\t/p"
