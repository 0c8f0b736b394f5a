/* SPDX-License-Identifier: Apache-2.0 */
/* Accepts readers, and serves each one request at a time. It makes no more of a reply than the socket will
 * take. */
#pragma once

#include "daemon/loop/listener.h"

extern const struct listener_handlers client_handlers, user_handlers;
