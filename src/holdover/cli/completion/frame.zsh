#compdef holdover
# Tab completion for holdover in zsh. `holdover completion zsh` wrote this file.

_holdover() {
    local before="${(j: :)words[2,CURRENT-1]} " ret=1
    local -a known lines whole unfinished
    if [[ $PREFIX == -* && $PREFIX != *=* && $before != *" -- "* ]]; then
        case $before in
#OPTIONS
        esac
    else
        case $before in
#COMMANDS
        esac
    fi
    if (( $#known )); then
        _describe holdover known
        return
    fi
    lines=("${(@f)$(command holdover __complete zsh -- "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null </dev/null)}")
    # No space follows a word that ends in / or @.
    unfinished=("${(@M)lines[2,-1]:#*[/@](|:*)}")
    whole=("${(@)lines[2,-1]:|unfinished}")
    (( $#lines > 1 )) && _describe holdover whole -- unfinished -S '' && ret=0
    if [[ $lines[1] == files ]]; then
        compset -P 1 '--*='
        _files && ret=0
    fi
    return ret
}

# This file is either loaded from fpath by the first Tab, or sourced.
if [[ $funcstack[1] == _holdover ]]; then
    _holdover "$@"
else
    compdef _holdover holdover
fi
