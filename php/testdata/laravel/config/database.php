<?php

return [
    'default' => 'main',
    'connections' => [
        'main' => setting('sql') + ['prefix' => setting('prefix')],
        'tenant' => ['driver' => 'sqlite', 'database' => ':memory:'],
    ],
    'redis' => ['client' => 'phpredis', 'options' => ['prefix' => setting('prefix')], 'default' => setting('redis')],
];
