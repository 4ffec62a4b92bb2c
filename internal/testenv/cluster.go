package testenv

import (
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/errand/errand/internal/testserver"
)

// RedisCluster starts a Cluster of three masters.
func RedisCluster(t *testing.T) []*testserver.Server {
	var nodes []*testserver.Server
	var admins []*redis.Client
	for i := range 3 {
		bus := testserver.FreePort()
		node := Own(t)(testserver.Redis("cluster-enabled yes", fmt.Sprint("cluster-port ", bus)))
		admin := node.Client()
		t.Cleanup(func() { Must(t, admin.Close()) })
		Must(t, admin.ClusterAddSlotsRange(t.Context(), i*16384/3, (i+1)*16384/3-1).Err())
		for _, earlier := range admins {
			Must(t, earlier.Do(t.Context(), "CLUSTER", "MEET", "127.0.0.1", node.Port, bus).Err())
		}
		nodes, admins = append(nodes, node), append(admins, admin)
	}
	for _, admin := range admins {
		Eventually(t, "the cluster is up", func() bool { return strings.Contains(admin.ClusterInfo(t.Context()).Val(), "cluster_state:ok") })
	}
	return nodes
}
