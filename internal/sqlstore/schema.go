package sqlstore

import (
	"context"
	"fmt"

	"github.com/errand/errand/store"
)

// Prepare brings the schema up to date. Any number of processes may do so at once.
func (s *Store) Prepare(ctx context.Context, options store.Options) error {
	migrations := s.dialect.Migrations()
	var version int
	read := func(conn Conn) (err error) {
		if version, err = s.version(ctx, conn); err == nil && version > len(migrations) {
			err = fmt.Errorf("its schema has version %d, and this program knows only up to %d; upgrade Errand", version, len(migrations))
		}
		return err
	}
	if err := s.pool.Read(ctx, read); err != nil || version == len(migrations) {
		return err
	}
	if version == 0 && options.MustExist {
		return store.ErrNoStore
	}
	return s.pool.Write(ctx, 0, func(conn Conn) error {
		// Another process may have done it since the read above.
		if err := read(conn); err != nil {
			return err
		}
		for ; version < len(migrations); version++ {
			if err := migrate(ctx, conn, migrations[version], version+1); err != nil {
				return fmt.Errorf("migrate to schema version %d: %w", version+1, err)
			}
		}
		return nil
	})
}

func migrate(ctx context.Context, conn Conn, statements []string, version int) error {
	for _, text := range statements {
		if _, err := conn.Exec(ctx, SQL(text)); err != nil {
			return err
		}
	}
	_, err := conn.Exec(ctx, SQL(`INSERT INTO {schema} (version) VALUES (?)`, version))
	return err
}

func (s *Store) version(ctx context.Context, conn Conn) (version int, err error) {
	if exists, err := s.dialect.HasSchema(ctx, conn); !exists {
		return 0, err
	}
	err = One(ctx, conn, SQL(`SELECT COALESCE(MAX(version), 0) FROM {schema}`), &version)
	return version, err
}
