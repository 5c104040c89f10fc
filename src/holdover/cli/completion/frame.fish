# Tab completion for holdover in fish. `holdover completion fish` wrote this file.

function __holdover_complete
    set -l words (commandline -opc)
    set -e words[1]
    set -l before "$words "
    set -l current (commandline -ct | string trim --left --chars \'\")
    set -l known
    if string match -qr -- '^-[^=]*$' "$current"; and not contains -- -- $words
        switch $before
#OPTIONS
        end
    else
        switch $before
#COMMANDS
        end
    end
    if set -q known[1]
        printf '%s\t%s\n' $known
        return
    end
    set -l lines (command holdover __complete fish -- $words "$current" 2>/dev/null </dev/null)
    string join \n -- $lines[2..]
    if test "$lines[1]" = files
        __fish_complete_path (commandline -ct)
    end
end

complete --command holdover --no-files --arguments '(__holdover_complete)'
