look=$((ERRAND_SNOOZES + 1))
echo "look $look: member $(cat) is still active"
[ "$look" -ge 3 ] || exit 75 # again later
