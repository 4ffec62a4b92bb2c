<?php

require getenv('ERRAND_TEST_LARAVEL') ?: 'Illuminate/autoload.php';
require __DIR__ . '/../helpers.php';
require __DIR__ . '/../app/Kernel.php';
require __DIR__ . '/../app/Jobs.php';

$app = new Illuminate\Foundation\Application(dirname(__DIR__));
$app->singleton(Illuminate\Contracts\Console\Kernel::class, App\Kernel::class);
$app->singleton(Illuminate\Contracts\Debug\ExceptionHandler::class, Illuminate\Foundation\Exceptions\Handler::class);
return $app;
