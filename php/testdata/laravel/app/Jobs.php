<?php

namespace App;

use Illuminate\Bus\Batchable;
use Illuminate\Bus\Queueable;
use Illuminate\Contracts\Queue\ShouldBeEncrypted;
use Illuminate\Contracts\Queue\ShouldBeUnique;
use Illuminate\Contracts\Queue\ShouldQueue;
use Illuminate\Queue\InteractsWithQueue;

/** Runs the code that it was given. */
class Act implements ShouldQueue
{
    use InteractsWithQueue, Queueable, Batchable;

    public $code;

    public function __construct($code = '')
    {
        $this->code = $code;
    }

    public function handle()
    {
        $job = $this;
        eval("namespace App; $this->code;");
    }
}

/** Also notes its runs and its failure. */
class Plain extends Act
{
    public function handle()
    {
        note(static::class, 'run', $this->attempts());
        parent::handle();
    }

    public function failed($e)
    {
        note(static::class, 'failed', $e ? get_class($e) . ' ' . $e->getMessage() : 'with no cause');
    }
}

class Throws extends Plain
{
}

class FailsItself extends Plain
{
}

class DeletesItself extends Plain
{
}

class Retried extends Plain
{
    public $tries = 3;
    public $backoff = [0, 1];
}

class Released extends Plain
{
    public $tries = 2;
}

class FewExceptions extends Plain
{
    public $tries = 10;
    public $maxExceptions = 2;
}

class Slow extends Plain
{
    public $tries = 2;
    public $timeout = 1;
}

class SlowOnce extends Slow
{
    public $failOnTimeout = true;
}

class Patient extends Plain
{
    public function retryUntil()
    {
        return now()->addHour();
    }
}

class TooLate extends Plain
{
    public function retryUntil()
    {
        return now()->subHour();
    }
}

class Wrapped extends Plain
{
    public function middleware()
    {
        return [function ($job, $next) {
            note(static::class, 'before');
            $next($job);
            note(static::class, 'after');
        }];
    }
}

class Link extends Plain
{
}

class Part extends Plain
{
}

class Unique extends Plain implements ShouldBeUnique
{
}

class Secret extends Plain implements ShouldBeEncrypted
{
}

class Paid
{
    public $order = 9007199254740993;
}

class Receipt implements ShouldQueue
{
    public function handle(Paid $event)
    {
        note(static::class, 'heard', $event->order);
    }
}

class Welcome extends \Illuminate\Mail\Mailable
{
    public function build()
    {
        return $this->subject('世界')->html('hello');
    }
}

class Batched
{
    public function __invoke($batch)
    {
        note(static::class, $batch->totalJobs, $batch->failedJobs);
    }
}

function push_closure()
{
    dispatch(function () {
        note('closure ran');
    });
}

class Nothing implements ShouldQueue
{
    use InteractsWithQueue, Queueable;

    public function handle()
    {
    }
}
