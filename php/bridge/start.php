<?php
// PHP runs this file before the application's own console script, which is told to run queue:listen.
// That command boots the application and hands over to its listener class, whose place is taken here.
// All files of this folder keep to the syntax of PHP 7.0.

namespace Errand;

use Illuminate\Console\OutputStyle;
use Illuminate\Console\View\Components\Factory;
use Illuminate\Container\Container;
use Symfony\Component\Console\Input\ArrayInput;
use Symfony\Component\Console\Output\NullOutput;

require __DIR__ . '/support.php';
require __DIR__ . '/worker.php';

final class Listener
{
    /** Since Laravel 9, the command announces the default queue at each boot. So its components, made next, are mute. */
    public function __construct()
    {
        if (class_exists(Factory::class)) {
            Container::getInstance()->bind(Factory::class, function ($app) {
                unset($app[Factory::class]);
                return new Factory(new OutputStyle(new ArrayInput([]), new NullOutput()));
            });
        }
    }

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
