# SPDX-License-Identifier: Apache-2.0
# CPack would give the package's directories the builder's umask.
execute_process(COMMAND chmod -R go=rX ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
