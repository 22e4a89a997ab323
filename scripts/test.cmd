@echo off
rem Runs lint, types and the quick tests, or with --all every test. Other arguments go to pytest.
setlocal
set "python=py -3"
where python >nul 2>nul && python -c "" 2>nul && set "python=python"
%python% "%~dp0run.py" test %*
exit /b %errorlevel%
