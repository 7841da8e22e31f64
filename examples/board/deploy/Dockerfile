# Build this from the root of the repository, because the board uses Enact's crates and npm package:
#
#   docker build --file examples/board/deploy/Dockerfile --tag board .

FROM node:24-bookworm-slim AS page

WORKDIR /source/client
COPY client .
RUN npm ci --ignore-scripts && npm run build

WORKDIR /source/examples/board/web
COPY examples/board/web .
RUN npm ci --ignore-scripts && npm run build


# This stage and the last one use the same Debian release, so that they have the same C library.
FROM rust:1.95-bookworm AS server

WORKDIR /source
COPY . .

# A cache mount is not part of the image, so the binary has to be copied out of it.
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --locked --release --package board \
    && cp target/release/board /usr/local/bin/board


FROM debian:bookworm-slim

# The board needs the certificates to reach a model's provider, or Redis over TLS.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/*

RUN useradd --uid 10001 --user-group --no-create-home board \
    && install --directory --owner board --group board /data

COPY --from=server /usr/local/bin/board /usr/local/bin/board
COPY --from=page /source/examples/board/web/dist /usr/share/board/page

# Kubernetes can verify `runAsNonRoot` only for a numeric user.
USER 10001:10001

# By default, the board keeps a SQLite database and its mail in the working directory.
WORKDIR /data

ENV BOARD_HOST=0.0.0.0 PORT=3000 BOARD_PAGE=/usr/share/board/page
EXPOSE 3000

# In this form no shell runs the command, so the board itself gets SIGTERM and shuts down gracefully.
# That can take longer than the 10 seconds that Docker waits, so run it with `--stop-timeout 30`.
ENTRYPOINT ["board"]
CMD ["serve"]
