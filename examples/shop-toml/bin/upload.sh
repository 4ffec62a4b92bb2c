echo "try $ERRAND_ATTEMPT of article $(cat), in the database of $ERRAND_TENANT"
echo "the AI service is down" >&2
exit 1
