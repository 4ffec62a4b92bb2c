<?php
// The same functions as the Laravel application has, for every version of ThinkPHP.

namespace App;

function think($class)
{
    return class_exists("think\\facade\\$class") ? "think\\facade\\$class" : "think\\$class";
}

/** Pushes a job that runs code. */
function push($code, $delay = 0)
{
    queue('app\job\Act', $code, $delay);
}

function push_empty()
{
    queue('app\job\Act@nothing', ['id' => 1]);
}

function query($sql)
{
    return think('Db')::query($sql);
}

function begin()
{
    think('Db')::startTrans();
}

function commit()
{
    think('Db')::commit();
}

function use_tenant()
{
    if (class_exists('think\queue\event\JobProcessing')) {
        think('Config')::set(['default' => 'tenant'], 'database');
    } else {
        think('Config')::set('database.default', 'tenant');
    }
}

function database_name()
{
    return think('Config')::get('database.default') ?: 'main';
}
