#!/bin/bash
# Prints what a program gets from this shell: variables, limits, and the programs and libraries that really resolve.
declare programs libraries

while IFS= read -rd '' pair; do
  value=${pair#*=}
  printf 'variable\t%s\t%s\n' "${pair%%=*}" "${value//[$'\t\n']/ }"
done </proc/$$/environ
prlimit --pid $$ --noheadings --raw --output RESOURCE,SOFT | sed 's/^/limit\t/; s/ /\t/'

printf 'login\t%s\t%s\n' "the job user's umask" "$(umask)" "the job user's list of groups" "$(id -Gn)"
sed -n "s/^Cpus_allowed_list:/login\tthe list of CPUs that the job user may use/p" /proc/$$/status

found=()
for name in "${programs[@]}"; do
  hash "$name" 2>/dev/null && found+=("${BASH_CMDS[$name]}") && printf 'program\t%s\t%s\n' "$name" "${BASH_CMDS[$name]}"
done
# The dynamic linker lists what it would load and runs nothing, as it does for ldd.
linked=$(
  LD_TRACE_LOADED_OBJECTS=1 LD_PRELOAD="$LD_PRELOAD ${libraries[*]}" /bin/true 2>/dev/null
  ldd "${found[@]}" 2>/dev/null
)
while read -r name arrow path _; do
  [[ $arrow == '=>' ]] || continue
  printf 'library\t%s\t%s\n' "$name" "${path/#not/not found}"
  [[ $path != /* ]] || found+=("$path")
done <<<"$linked"
IFS=: read -ra modulefiles <<<"$_LMFILES_"
{
  realpath -q -- "${found[@]}" "${modulefiles[@]}"
  # The link by which a file is found can go missing too.
  for path in "${found[@]}"; do [[ -L $path ]] && cd -P -- "${path%/*}/" && echo "$PWD/${path##*/}"; done
} | sort -u | sed 's/^/uses\t/'
