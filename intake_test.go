package errand_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/errand/errand"
	"github.com/errand/errand/internal/testenv"
	"github.com/errand/errand/internal/testserver"
)

// runPHP runs code with $db connected to a store's database.
func runPHP(t *testing.T, address, code string) {
	connection := []any{"sqlite:" + address, nil, nil}
	if u, err := url.Parse(address); err == nil && u.Host != "" {
		password, _ := u.User.Password()
		driver := map[string]string{"mysql": "mysql:charset=utf8mb4;", "postgres": "pgsql:"}[u.Scheme]
		connection = []any{fmt.Sprintf("%shost=%s;port=%s;dbname=%s", driver, u.Hostname(), u.Port(), u.Path[1:]), u.User.Username(), password}
		code = strings.ReplaceAll(code, "errand_push", u.Query().Get("namespace")+"_push")
	}
	arguments, err := json.Marshal(connection)
	must(t, err)
	const connect = `$db = new PDO(...json_decode($argv[1])); $db->setAttribute(PDO::ATTR_ERRMODE, PDO::ERRMODE_EXCEPTION);`
	out, err := exec.CommandContext(t.Context(), testenv.Program(t, "php"), "-r", connect+code, string(arguments)).CombinedOutput()
	if strings.Contains(string(out), "could not find driver") {
		testenv.Missing(t, "PHP lacks the driver for %s", connection[0])
	} else if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func onEverySQLStore(t *testing.T, test func(t *testing.T, address string)) {
	testenv.OnEveryAddress(t, func(t *testing.T, address string) {
		if !strings.HasPrefix(address, "redis") {
			test(t, address)
		}
	})
}

func TestDocumentedInsertPushesInsideATransactionOfPHP(t *testing.T) {
	blocks := testenv.DocBlocks(t, ".", "php")
	documented := blocks[slices.IndexFunc(blocks, func(b testenv.Block) bool { return b.File == "stores.md" })].Text
	onEverySQLStore(t, func(t *testing.T, address string) {
		c := testenv.NewClient(t, testenv.Open(t, address))
		runPHP(t, address, "$order = 1;"+strings.Replace(documented, "commit", "rollBack", 1)+"$order = 2;"+documented+documented+`
			$insert = $db->prepare('INSERT INTO errand_push (job) VALUES (?)');
			foreach (['{"task": "send-sms", "payload": "订单 😀 \\\\"}', '{"task": "t", "in": "1h", "tenant": 42}', '{"tsak": "t", "payload": "' . str_repeat('x', 3 << 20) . 'end"}', 'a:1:{}', ''] as $row) $insert->execute([$row]);`)
		var r recorder[string]
		c.Drain(errand.NewTask[json.RawMessage]("send-sms").Handle(func(ctx context.Context, payload json.RawMessage) error {
			return r.handle(ctx, string(payload))
		}))
		testenv.Equal(t, "payloads", slices.Sorted(slices.Values(r.list())), []string{`"订单 😀 \\"`, `{"order":2}`})
		testenv.Equal(t, "counts", c.Counts(), testenv.Counts{Scheduled: 1, Failed: 3, Done: 2})
		var causes string
		for _, j := range c.List(errand.Filter{State: errand.Failed}) {
			causes += j.LastError() + string(j.Payload)
		}
		contains(t, causes, `unknown field "tsak"`, `xend"}`, `"a:1:{}"`)
		testenv.Equal(t, "the tenant's jobs", len(c.List(errand.Filter{Tenant: "42"})), 1)
	})
}

func TestEachInsertedRowBecomesOneJobAmongSeveralWorkers(t *testing.T) {
	onEverySQLStore(t, func(t *testing.T, address string) {
		c := testenv.NewClient(t, testenv.Open(t, address))
		var r recorder[int]
		for range 3 {
			testenv.NewClient(t, testenv.Open(t, address)).Start(numbers.Handle(r.handle))
		}
		runPHP(t, address, `$insert = $db->prepare('INSERT INTO errand_push (job) VALUES (?)');
			for ($i = 0; $i < 1000; $i++) {
				if ($i % 50 == 0) $db->beginTransaction();
				$insert->execute([json_encode(['task' => '`+numbers.Name()+`', 'payload' => $i])]);
				if ($i % 50 == 49) $db->commit();
			}`)
		c.Await(testenv.Counts{Done: 1000})
		testenv.Equal(t, "runs", slices.Sorted(slices.Values(r.list())), span(0, 1000))
	})
}

func TestRowThatTheServerCannotHoldAsAJobHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	address := testenv.WithParam(testenv.Own(t)(testserver.MySQL("--max-allowed-packet=4M")).URL, "namespace=errand")
	c := testenv.NewClient(t, testenv.Open(t, address))
	runPHP(t, address, `foreach ([3500000, 1] as $size)
		$db->prepare('INSERT INTO errand_push (job) VALUES (?)')->execute([json_encode(['task' => 't', 'payload' => str_repeat('x', $size)])]);`)
	must(t, c.TakeIn(t.Context()))
	testenv.Equal(t, "counts", c.Counts(), testenv.Counts{Ready: 1, Failed: 1})
	contains(t, c.List(errand.Filter{State: errand.Failed})[0].LastError(), "max_allowed_packet", "256 KiB")
}
