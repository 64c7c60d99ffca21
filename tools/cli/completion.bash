# shellcheck shell=bash
# Completes astra-c and reconstruct from their own help. Where it offers nothing, files are offered.

_astra_c() {
    local program=${1/#\~/$HOME} word=$2 flag=$3 command=() offers
    if [[ ${program##*/} != reconstruct ]]; then
        command=("${COMP_WORDS[1]}")
    fi
    # Bash breaks --flag=value into three words.
    if [[ $flag == = ]]; then
        flag=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    word=${word#=}

    if ((COMP_CWORD == 1 && ${#command[@]})); then
        offers="--help --version $("$program" --help | sed -nE 's/^  ([a-z]+) .*/\1/p')"
    elif [[ $word == -* ]]; then
        offers="--help $("$program" "${command[@]}" --help 2>/dev/null | sed -nE \
            's/^  --([a-z0-9-]+)(  .*)?$/--\1 --no-\1/p; t; s/^  (--[a-z0-9-]+).*/\1/p')"
    elif [[ $flag =~ ^--[a-z0-9-]+$ ]]; then
        # The choices, without placeholders such as FILE, and with the first of each one's names.
        offers=$("$program" "${command[@]}" --help 2>/dev/null |
            sed -nE "s/^  $flag ([^ ]*\|[^ ]*).*/\1/p" | tr '|' '\n' |
            sed -nE 's/^([a-z0-9-]+)(\/.*)?$/\1/p')
    fi
    mapfile -t COMPREPLY < <(compgen -W "${offers:-}" -- "$word")
}

complete -o default -o bashdefault -F _astra_c astra-c reconstruct
