<?php

namespace App;

use Illuminate\Support\Facades\Event;

class Kernel extends \Illuminate\Foundation\Console\Kernel
{
    protected function commands()
    {
        $this->command('run {code}', function ($code) {
            eval("namespace App; use Illuminate\Support\Facades\{Bus, DB, Mail, Queue}; $code;");
        });
        Event::listen(Paid::class, Receipt::class);
        if (setting('events')) {
            Event::listen('Illuminate\Queue\Events\Job*', function ($name, $events) {
                if (($job = $events[0]->job ?? null) instanceof \Illuminate\Contracts\Queue\Job && !strpos($name, 'Pop')) {
                    note($job->resolveName(), class_basename($name), $job->attempts(), $job->getConnectionName());
                }
            });
            Event::listen(\Illuminate\Mail\Events\MessageSent::class, function ($event) {
                note(Welcome::class, 'sent', $event->message->getSubject());
            });
        }
    }
}

/** Pushes a job that runs code. */
function push($code, $delay = null)
{
    dispatch((new Act($code))->delay($delay));
}

function push_empty()
{
    dispatch(new Nothing());
}

function query($sql)
{
    return array_map('get_object_vars', app('db')->select($sql));
}

function begin()
{
    app('db')->beginTransaction();
}

function commit()
{
    app('db')->commit();
}

function use_tenant()
{
    app('db')->setDefaultConnection('tenant');
}

function database_name()
{
    return app('db')->getDefaultConnection();
}
