<?php
// PHP runs this file before the application's own console script, which is told to run queue:listen.
// That command boots the application and hands over to its listener class, whose place is taken here.
// All files of this folder keep to the syntax of PHP 7.0.

namespace Errand;

require __DIR__ . '/support.php';
require __DIR__ . '/worker.php';

final class Listener
{
    public function listen()
    {
        $_SERVER['argv'][1] = 'queue:work'; // by which packages recognise a worker
        if (basename($_SERVER['argv'][0]) === 'artisan') {
            require __DIR__ . '/laravel.php';
            $worker = new LaravelWorker();
        } else {
            require __DIR__ . '/think.php';
            $worker = class_exists('think\queue\event\JobProcessing') ? new Think3Worker() : new Think2Worker();
        }
        $worker->serve();
    }

    public function __call($setter, $arguments)
    {
    }
}

class_alias(Listener::class, 'Illuminate\Queue\Listener');
class_alias(Listener::class, 'think\queue\Listener');
register_shutdown_function([Worker::class, 'atExit']);
