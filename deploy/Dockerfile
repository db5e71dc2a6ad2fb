# From the top of the checkout: docker build --file deploy/Dockerfile --tag backroom .
# The same image serves as a server and as the runner of a Kubernetes executor.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home backroom \
    && install --directory --owner backroom /srv/project
COPY --from=build /source/target/release/backroom /usr/local/bin/backroom
USER 10001
WORKDIR /srv/project
EXPOSE 8420
ENTRYPOINT ["backroom"]
CMD ["serve", "--listen", "0.0.0.0:8420"]
