# Reads lines of "+ GROUP" and "- GROUP". The input ends when the parent does, however it died,
# and then the process groups that are still listed are killed.
trap '' HUP INT TERM
live=' '
while read -r change group; do
	case $change$live in
	+*" $group "*) ;;
	+*) live="$live$group " ;;
	-*" $group "*) live="${live%% "$group" *} ${live#* "$group" }" ;;
	esac
done
for group in $live; do
	kill -s KILL -- "-$group"
done
