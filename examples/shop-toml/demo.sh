# Starts "errand up", plays the four stories against it, and stops it.
set -e
cd "$(dirname "$0")"
export ERRAND_STORE=shop.db
errand up &
up=$!
trap 'kill $up; wait $up; rm -f shop.db*' EXIT
until errand status 2>/dev/null | grep -q '^write-back'; do sleep 0.1; done

errand emit article.saved 7 --tenant acme >/dev/null
errand push check-membership 86 >/dev/null

errand stop write-back --wait
seq 1000 >views.log
errand start write-back --wait

errand timer set cancel-order order:1 --in 1s >/dev/null
errand timer set cancel-order order:2 --in 1m >/dev/null
errand timer cancel cancel-order order:2 >/dev/null && errand emit order.paid 2 >/dev/null

until [ ! -e views.log ] && errand stats --json | grep -q '"ready":0,"scheduled":0,"running":0'; do sleep 0.1; done
errand status
